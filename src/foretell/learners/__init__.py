"""The network, the trees and the weights of a blend, shared by every job."""
