-- Adds to diff_holders.sql the name that the page's other sections have for each holder, and 1 in
-- `estimates` if its size is an estimate.
SELECT sizes.*, holders.name AS shown_name, thread,
       external_is_estimate OR holders.kind = 'malloc' AS estimates
FROM ($inner) AS sizes JOIN holders USING (id)
