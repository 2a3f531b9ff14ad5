"""Does it help? The runs behind the results pages, and the tables that are made from them."""
