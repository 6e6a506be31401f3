"""The neural networks and their inputs. Imports only torch, numpy and safetensors."""
