"""How points leave a table, and how their labels return to its rows."""
