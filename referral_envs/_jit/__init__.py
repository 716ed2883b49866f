"""All that touches Numba's extension API, an address or a SIMD lane. Rules and agents never import from here.

Every operation has a plain Python form too, which gives the same numbers. That is what runs under NUMBA_DISABLE_JIT=1.
"""
