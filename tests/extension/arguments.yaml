# Each type of argument, and each kind of default. The kernels say what they were given.

- func: numbers(int count, float rate, bool flag, Scalar value) -> ()
- func: numbers.defaults(int count=-3, float rate=1e-05, bool flag=True, Scalar value=0.5) -> ()
- func: optional_numbers(int? count=None, float? rate=2, bool? flag=None, Scalar? value=False) -> ()
- func: synonyms(SymInt count=Mean, SymBool flag=False, SymFloat rate=.5, DeviceIndex index=1) -> ()

- func: lists(int[] ints, bool[3] flags, float[] reals, Scalar[] values) -> ()
- func: >-
    lists.defaults(int[] ints=[], bool[3] flags=[True, False, True], float[] reals=[1, -0.5],
                   Scalar[] values=[1, 2.0, True]) -> ()
- func: sized_lists(int[2] stride=1, SymInt[3]? padding=None, int[2] dims=[-2, -1]) -> ()

- func: strings(str mode="a \"b\" \\ %s ??/", str? name=None, str empty='') -> ()

- func: enumerations(ScalarType dtype=long, Layout layout=strided, MemoryFormat format=contiguous_format) -> ()
- func: optional_enumerations(ScalarType? dtype=None, Layout? layout=None, MemoryFormat? format=None) -> ()
- func: devices(Device where, Device? other=None, Generator? generator=None) -> ()
  device_check: NoCheck

- func: >-
    options(int count, *, ScalarType? dtype=long, Layout? layout=None, Device? device=None,
            bool? pin_memory=False, int last=7) -> ()

- func: kept(int first, int second=2, int third=3, *, int fourth=4) -> ()
  c_name: keeping
  c_keep: second, fourth

- func: tensors(Tensor? bias, Tensor[] list, Tensor?[] indices) -> ()
  dispatch:
    CPU: tensors_cpu
    CUDA: tensors_cuda

- func: anywhere(Tensor self, Tensor other) -> ()
  device_check: NoCheck
  dispatch:
    CPU, CUDA, Meta: anywhere
