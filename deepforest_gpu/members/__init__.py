"""The learners that a cascade's level is made of, and the input that they read."""

from .base import LevelShape, Member, MemberSpec, member_from_state
from .boosted import BoostedMember, BoostedMemberSpec
from .carried import CarriedMemberSpec
from .forest import ForestMember, ForestMemberSpec
from .level_input import InputLayout, LevelInput
from .linear import LinearMemberSpec
from .sklearn import FoldEstimators, SklearnMemberSpec
