"""A stand-in for libcuda, as ctypes shows it."""

from dataclasses import dataclass

from .machine import machine


@dataclass
class FakeDriver:
    status: int = 0
    version: int = 13000
    capability: tuple = (7, 5)

    def cuInit(self, flags):
        return self.status

    def cuDriverGetVersion(self, result):
        result[0] = self.version

    def cuDeviceGetCount(self, result):
        result[0] = machine.n_cards

    def cuDeviceGet(self, result, index):
        result[0] = index

    def cuDeviceGetName(self, name, length, card):
        name.value = b"emulated card"

    def cuDeviceGetAttribute(self, result, attribute, card):
        result[0] = self.capability[attribute - 75]

    def cuDeviceTotalMem_v2(self, result, card):
        result[0] = machine.capacity
