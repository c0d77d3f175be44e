"""Steps turn one stream of pages into another."""
