"""The learners that a cascade's level is made of, and the input that they read."""

from .base import Member, MemberSpec, member_from_state
from .forest import ForestMember, ForestMemberSpec
from .level_input import InputLayout, LevelInput
from .sklearn import FoldEstimators, SklearnMemberSpec
