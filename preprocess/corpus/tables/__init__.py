"""From the lines of a listing to clips: cells, the roles of columns, and times."""
