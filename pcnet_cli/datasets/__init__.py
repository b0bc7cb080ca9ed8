"""From labelled files to a prepared store, and from a store to blocks."""
