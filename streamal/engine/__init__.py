"""The Scorer and the Trainer: records and the time go in, records come out."""
