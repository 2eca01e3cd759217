"""Active learning on two-view streams: pay only for the labels that teach the most."""
