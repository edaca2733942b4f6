




    typedef double in0_type;
typedef double out0_type;

    
    extern "C" __global__ void cupy_copy__float64_float32(const CArray<double, 1, 1, 1> _raw_in0, CArray<float, 1, 1, 1> _raw_out0, CIndexer<1, 1> _ind) {
      ;
      #pragma unroll 1
      CUPY_FOR(i, _ind.size()) {
        _ind.set(i);
        const in0_type in0(_raw_in0[_ind.get()]);
out0_type out0;
out0 = in0
;
_raw_out0[_ind.get()] = out0;;
      }
      ;
    }
    
EXPORT_KERNEL(cupy_copy__float64_float32, 1024)

