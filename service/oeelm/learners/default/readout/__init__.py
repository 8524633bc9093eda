"""From the hidden layer to a prediction and its spread, by least squares."""
