"""How many principal components are signal? (Choi and Marron.)"""
