"""HDBSCAN: core distances, a spanning forest, the condensed tree, and the choice of clusters."""
