




    
    

        __device__ void cupy_isnan(double &in0, bool &out0) {
          typedef double in0_type;
typedef bool out0_type;

          out0 = isnan(in0);
        }
        


        __device__ void cupy_logical_not(bool &in0, bool &out0) {
          typedef bool in0_type;
typedef bool out0_type;

          out0 = !in0;
        }
        


        __device__ void cupy_logical_and(bool &in0, bool &in1, bool &out0) {
          typedef bool in0_type;
typedef bool in1_type;
typedef bool out0_type;

          out0 = in0 && in1;
        }
        


        __device__ void cupy_copy(bool &in0, bool &out0) {
          typedef bool in0_type;
typedef bool out0_type;

          out0 = in0;
        }
        

    extern "C" __global__ void _unique_update_mask_equal_nan(CArray<bool, 1, 1, 1> _raw_v0, const CArray<double, 1, 1, 1> _raw_v1, CIndexer<1, 1> _ind) {
      ;
      #pragma unroll 1
      CUPY_FOR(i, _ind.size()) {
        _ind.set(i);
        bool &v0 = _raw_v0[_ind.get()];
const double &v1 = _raw_v1[_ind.get()];
// 4 operations
bool v2;
bool v3;
bool v4;
double v0_0; bool v0_1;
bool v1_0; bool v1_1;
bool v2_0; bool v2_1; bool v2_2;
bool v3_0; bool v3_1;
// op  # 0
v0_0 = static_cast< double >(v1);
v0_1 = static_cast< bool >(v2);
cupy_isnan(v0_0, v0_1);
v2 = static_cast< bool >(v0_1);
// op  # 1
v1_0 = static_cast< bool >(v2);
v1_1 = static_cast< bool >(v3);
cupy_logical_not(v1_0, v1_1);
v3 = static_cast< bool >(v1_1);
// op  # 2
v2_0 = static_cast< bool >(v0);
v2_1 = static_cast< bool >(v3);
v2_2 = static_cast< bool >(v4);
cupy_logical_and(v2_0, v2_1, v2_2);
v4 = static_cast< bool >(v2_2);
// op  # 3
v3_0 = static_cast< bool >(v4);
v3_1 = static_cast< bool >(v0);
cupy_copy(v3_0, v3_1);
v0 = static_cast< bool >(v3_1);
;
      }
      ;
    }
    
EXPORT_KERNEL(_unique_update_mask_equal_nan, 1024)

