




    typedef long long in0_type;
typedef long long in1_type;
typedef long long out0_type;

    
    extern "C" __global__ void cupy_add__int64_int_int64(const CArray<long long, 1, 1, 1> _raw_in0, const long long in1, CArray<long long, 1, 1, 1> _raw_out0, CIndexer<1, 1> _ind) {
      ;
      #pragma unroll 1
      CUPY_FOR(i, _ind.size()) {
        _ind.set(i);
        const in0_type in0(_raw_in0[_ind.get()]);
out0_type out0;
out0 = in0 + in1
;
_raw_out0[_ind.get()] = out0;;
      }
      ;
    }
    
EXPORT_KERNEL(cupy_add__int64_int_int64, 1024)

