"""The noisy transiently chaotic network (Zhao and Yue 2016), and a classifier whose prototypes it picks.

Only `classifier` imports scikit-learn.
"""
