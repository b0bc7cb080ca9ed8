"""Training, evaluation and prediction. Nothing here prints: progress goes to callbacks, notices to `logging`."""
