(* The first leak: a functor's cache, which the interface hides. *)
module Quotes = Memo.Make (struct
  type result = int * string

  let compute article = (String.length article, String.make 500 't')
end)

let of_article article = fst (Quotes.get article)
