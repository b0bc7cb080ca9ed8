"""From files to labelled files: one or many, here or on a cluster."""
