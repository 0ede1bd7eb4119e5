"""The row model that every store holds, and how HBase spells it."""
