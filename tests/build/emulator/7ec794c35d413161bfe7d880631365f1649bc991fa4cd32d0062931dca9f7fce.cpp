




    typedef int S;
typedef long long T;

    
    extern "C" __global__ void cupy_getitem_mask(const CArray<long long, 1, 1, 1> _raw_a, const CArray<bool, 1, 1, 1> _raw_mask, const CArray<int, 1, 1, 1> _raw_mask_scanned, CArray<long long, 1, 1, 1> out, CIndexer<1, 1> _ind) {
      ;
      #pragma unroll 1
      CUPY_FOR(i, _ind.size()) {
        _ind.set(i);
        const T &a = _raw_a[_ind.get()];
const bool &mask = _raw_mask[_ind.get()];
const S &mask_scanned = _raw_mask_scanned[_ind.get()];
if (mask) out[mask_scanned - 1] = a;
      }
      ;
    }
    
EXPORT_KERNEL(cupy_getitem_mask, 1024)

