"""The vocabulary that every area shares: tables, labels, plans, threads and trees."""
