# No keys at all.
