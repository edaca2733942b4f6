




    typedef int in0_type;
typedef int in1_type;
typedef int out0_type;

    
    extern "C" __global__ void cupy_multiply__int32_int_int32(const CArray<int, 3, 0, 1> _raw_in0, const int in1, CArray<int, 3, 1, 1> _raw_out0, CIndexer<3, 1> _ind) {
      ;
      #pragma unroll 1
      CUPY_FOR(i, _ind.size()) {
        _ind.set(i);
        const in0_type in0(_raw_in0[_ind.get()]);
out0_type out0;
out0 = in0 * in1
;
_raw_out0[_ind.get()] = out0;;
      }
      ;
    }
    
EXPORT_KERNEL(cupy_multiply__int32_int_int32, 1024)

