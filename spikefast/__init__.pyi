from spikefast import hc as hc
from spikefast import io as io
from spikefast import kernels as kernels
from spikefast import methods as methods
from spikefast import plot as plot
from spikefast import reference as reference
from spikefast import simulate as simulate
from spikefast import sklearn as sklearn
from spikefast import tl as tl
from spikefast._base.law import NoiseLaw as NoiseLaw
from spikefast.batch.many import count_spikes_many as count_spikes_many
from spikefast.batch.results import SpikeCounts as SpikeCounts
from spikefast.clusters.error import clustering_error as clustering_error
from spikefast.clusters.ifpca import ifpca as ifpca
from spikefast.clusters.nb_test import GoodnessOfFit as GoodnessOfFit
from spikefast.clusters.nb_test import nb_goodness_of_fit as nb_goodness_of_fit
from spikefast.clusters.result import Clustering as Clustering
from spikefast.envelope.envelope import psi_envelope as psi_envelope
from spikefast.envelope.result import PsiEnvelope as PsiEnvelope
from spikefast.hc.statistics import higher_criticism as higher_criticism
from spikefast.hc.threshold import hc_threshold as hc_threshold
from spikefast.spikes.algorithm1 import simulate_top_eigenvalue as simulate_top_eigenvalue
from spikefast.spikes.count import count_spikes as count_spikes
from spikefast.spikes.decompose import spectrum as spectrum
from spikefast.spikes.fit import fit_noise as fit_noise
from spikefast.spikes.result import SpikeCount as SpikeCount
from spikefast.spikes.spectrum import Spectrum as Spectrum
from spikefast.theory.discrete import Discrete as Discrete
from spikefast.theory.discrete import PointMass as PointMass
from spikefast.theory.gamma import TruncatedGamma as TruncatedGamma
from spikefast.theory.marchenko_pastur import MarchenkoPastur as MarchenkoPastur
from spikefast.theory.moments import noise_moments as noise_moments
from spikefast.theory.moments import spectral_moments as spectral_moments
from spikefast.theory.tracy_widom import TracyWidom as TracyWidom

__version__: str

def get_include() -> str: ...
