"""Best sellers: the ledger of sales, its moving windows, and the ranks served from them."""
