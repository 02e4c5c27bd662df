val of_article : string -> int
