"""What goes on round the steps: the loop of `fit`, callbacks, history, and evaluation."""
