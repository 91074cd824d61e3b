"""`python -m experiments.check my_net.py`: are a user's gradients those of their own loss? If not, why?"""
