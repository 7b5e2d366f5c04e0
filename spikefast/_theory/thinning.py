"""What both backends need to know of the logarithm after thinning, t(x, p)."""

# The mean of t is free of depth for any share p under 2, but its noise grows without bound toward
# 2. So past this share, t(x, 1.5) is multiplied by p/1.5, which is exact for small counts.
LARGEST_SHARE = 1.5
