"""The counters of a memory pool inside the CUDA driver."""

from ..devices.libraries import checked, driver


def reset_peak(pool: int, keep_bytes: int = 0) -> None:
    cuda = driver()
    handle = cuda.CUmemoryPool(pool)
    checked(cuda.cuMemPoolTrimTo(handle, keep_bytes))
    peak = cuda.CUmemPool_attribute.CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH
    checked(cuda.cuMemPoolSetAttribute(handle, peak, cuda.cuuint64_t(0)))


def peak_reserved(pool: int) -> int:
    """The peak only moves when the pool grows, so a primed pool is covered by what it holds now."""
    cuda = driver()
    attributes = cuda.CUmemPool_attribute
    return max(
        int(checked(cuda.cuMemPoolGetAttribute(cuda.CUmemoryPool(pool), attribute)))
        for attribute in (attributes.CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, attributes.CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
    )
