




    typedef long long S;
typedef long long T;

    
    extern "C" __global__ void cupy_prepare_array_indexing(const CArray<long long, 1, 1, 1> _raw_s, const long long len, const long long stride, CArray<long long, 1, 1, 1> _raw_out, CIndexer<1, 1> _ind) {
      ;
      #pragma unroll 1
      CUPY_FOR(i, _ind.size()) {
        _ind.set(i);
        const T &s = _raw_s[_ind.get()];
S &out = _raw_out[_ind.get()];
S in0 = s, in1 = len;out += stride * (in0 - _floor_divide(in0, in1) * in1);
      }
      ;
    }
    
EXPORT_KERNEL(cupy_prepare_array_indexing, 1024)

