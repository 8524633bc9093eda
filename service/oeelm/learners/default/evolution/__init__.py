"""Selection among the features and the lags, which makes the leaps that gradients cannot."""
