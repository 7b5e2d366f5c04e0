from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Floats

def sample_stieltjes(eigenvalues: ArrayLike, n_samples: int, points: ArrayLike) -> Floats:
    """The sample companion Stieltjes transform: s(u), the mean of 1/(l - u) over the eigenvalues l.

    Parameters
    ----------
    eigenvalues, n_samples
        The eigenvalues, which are padded with zeros to `n_samples`.
    points
        The real values of u.

    Returns
    -------
    ndarray
        s at each point, which is infinite at an eigenvalue.

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.kernels.sample_stieltjes([2.0, 1.0], 2, [3.0])
    array([-0.75])
    """

def sample_psi(
    eigenvalues: ArrayLike, n_samples: int, alphas: ArrayLike, upper: bool = True
) -> Floats:
    """The sample's psi: the u at which `sample_stieltjes` is -1/alpha.

    Parameters
    ----------
    eigenvalues, n_samples
        As for `sample_stieltjes`.
    alphas
        The values of alpha.
    upper
        Whether u is sought over all the eigenvalues, or else under the positive ones.

    Returns
    -------
    ndarray
        u, or NaN where that side has none.

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.kernels.sample_psi([2.0, 1.0], 2, [4 / 3]).round(6)
    array([3.])
    """
