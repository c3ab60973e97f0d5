"""MC-Conv-Tune's polynomial: least squares weighted by the MC errors, with its covariance."""
