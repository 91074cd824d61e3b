"""`python -m experiments.check my_net.py`: step a user's network beside Keras and explain any gap."""
