-- One row for each row of `reviews`, in order: its weighted rating.
-- `ratings` holds the overall rating and then each aspect; $mix holds their coefficients.
SELECT list_dot_product(ratings::DOUBLE[], $mix::DOUBLE[])::FLOAT AS target
FROM reviews
