"""The SQLite file: migrations, transactions, and a module of queries per table."""
