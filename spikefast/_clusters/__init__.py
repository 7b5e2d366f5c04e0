"""Which genes carry the clusters? (IF-PCA: Jin and Wang; Jin and Zhang for counts.)"""
