"""The keywords of `ifpca`, checked."""

from concurrent.futures import Executor
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeAlias, get_args

from numpy.typing import ArrayLike

from spikefast._prepare.choice import TransformName, transform_names
from spikefast._runtime.checks import check_choice, check_count
from spikefast._runtime.context import Context

ScreenName: TypeAlias = Literal["auto", "nb", "ks"]
Embedding: TypeAlias = Literal["pca", "log", "standardized", "slides"]
Partition: TypeAlias = Literal["graph", "kmeans"]

DEFAULT_EMBEDDINGS: dict[str, Embedding] = {"auto": "pca", "nb": "log", "ks": "standardized"}
MOST_CLUSTERS = 1000
MOST_RESTARTS = 10**5


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusterOptions:
    n_clusters: int | None
    screen: ScreenName
    transform: TransformName
    covariates: Any
    equalize: bool
    n_genes: int | Literal["all"] | None
    embedding: Embedding
    partition: Partition
    size_factors: ArrayLike | None
    min_reads: int
    n_sim: int | None
    n_restarts: int
    context: Context
    executor: Executor | None = None

    def __post_init__(self) -> None:
        check_choice("embedding", self.embedding, get_args(Embedding))
        check_choice("transform", self.transform, transform_names())
        check_choice("partition", self.partition, get_args(Partition))
        check_count("min_reads", self.min_reads, least=0)
        check_count("n_restarts", self.n_restarts, most=MOST_RESTARTS)
        if self.n_genes not in (None, "all"):
            check_count("n_genes", self.n_genes)
        if self.n_clusters is not None:
            check_count("n_clusters", self.n_clusters, most=MOST_CLUSTERS)
        if self.covariates is not None and (self.screen, self.embedding) != ("auto", "pca"):
            raise ValueError('covariates need screen="auto" and embedding="pca"')

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "ClusterOptions":
        keywords = dict(settings)
        context = Context.of(keywords.pop("rng"), backend=keywords.pop("backend"))
        return cls(**keywords, context=context)

    @property
    def settings(self) -> dict[str, Any]:
        """Keywords that repeat the call."""
        names = [field.name for field in fields(self) if field.name not in ("context", "executor")]
        return {name: getattr(self, name) for name in names} | self.context.settings


def default_embedding(screen: ScreenName) -> Embedding:
    return DEFAULT_EMBEDDINGS[check_choice("screen", screen, DEFAULT_EMBEDDINGS)]
