"""The simulated device: addresses with no memory behind them."""
