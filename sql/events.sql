-- One row for each accepted event in `cleaned`. Repeats stay, as a split by time may fall between them.
SELECT user_id, item_id, time, count FROM cleaned WHERE reason IS NULL
