"""Posterior probabilities by the Anderson discriminant function, or ADF (Zenkov 2022).

With the error costs scaled so that C12 = p* and C21 = 1 - p*, a row of the class becomes p* - 1 and any
other row p*. The regression f of that on the inputs is the ADF, and the class's probability is p* - f
(equation 3.2). Each class stands against the rest. Only `classifier` imports scikit-learn.
"""
