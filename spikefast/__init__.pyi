from spikefast import hc as hc
from spikefast import io as io
from spikefast import kernels as kernels
from spikefast import methods as methods
from spikefast import plot as plot
from spikefast import reference as reference
from spikefast import simulate as simulate
from spikefast import sklearn as sklearn
from spikefast import tl as tl
from spikefast._batch.many import count_spikes_many as count_spikes_many
from spikefast._batch.results import SpikeCounts as SpikeCounts
from spikefast._clusters.error import clustering_error as clustering_error
from spikefast._clusters.ifpca import ifpca as ifpca
from spikefast._clusters.result import Clustering as Clustering
from spikefast._clusters.screen_nb import GoodnessOfFit as GoodnessOfFit
from spikefast._clusters.screen_nb import nb_goodness_of_fit as nb_goodness_of_fit
from spikefast._coverage.outliers import shape_outliers as shape_outliers
from spikefast._coverage.result import ShapeOutliers as ShapeOutliers
from spikefast._linalg.spectrum import Spectrum as Spectrum
from spikefast._pca.pca import pca as pca
from spikefast._pca.result import PrincipalComponents as PrincipalComponents
from spikefast._prepare.spectra import spectrum as spectrum
from spikefast._spikes.algorithm1 import simulate_top_eigenvalue as simulate_top_eigenvalue
from spikefast._spikes.count import count_spikes as count_spikes
from spikefast._spikes.envelope import PsiEnvelope as PsiEnvelope
from spikefast._spikes.envelope import psi_envelope as psi_envelope
from spikefast._spikes.fit import fit_noise as fit_noise
from spikefast._spikes.result import SpikeCount as SpikeCount
from spikefast._theory.discrete import Discrete as Discrete
from spikefast._theory.discrete import PointMass as PointMass
from spikefast._theory.gamma import TruncatedGamma as TruncatedGamma
from spikefast._theory.law import NoiseLaw as NoiseLaw
from spikefast._theory.marchenko_pastur import MarchenkoPastur as MarchenkoPastur
from spikefast._theory.moments import noise_moments as noise_moments
from spikefast._theory.moments import spectral_moments as spectral_moments
from spikefast._theory.tracy_widom import TracyWidom as TracyWidom
from spikefast.hc._statistics import higher_criticism as higher_criticism
from spikefast.hc._threshold import hc_threshold as hc_threshold

__version__: str

def get_include() -> str: ...
