"""The learners that a cascade's level is made of, and the input that they read."""

from .base import Member, MemberSpec, member_from_state, member_to_state
from .boosted.member import BoostedMember, BoostedMemberSpec
from .carried import CarriedMemberSpec
from .forest import ForestMember, ForestMemberSpec
from .level_input import LevelInput, LevelShape
from .linear import LinearMember, LinearMemberSpec, SparseLinearMember, SparseLinearMemberSpec
from .sklearn import FoldEstimators, SklearnMemberSpec
