-- Adds to diff_holders.sql the name that the page's other sections have for each holder.
SELECT sizes.*, holders.name AS shown_name, thread FROM ($inner) AS sizes JOIN holders USING (id)
