"""What PyTorch programs write, and the code that gives the same result in xtensor.

Both sides are Python, which the tests run. `d` and `e` are axes, and `n` and `k` are counts. A
comment becomes a remark in the error, and stands alone where there is no such code.
"""

_OF_ONE = """abs acos asin atan ceil cos cosh exp expm1 floor isfinite isinf isnan log log10 log1p
    log2 logical_not reciprocal rsqrt sign sin sinh sqrt square tan tanh trunc"""
_OF_TWO = "allclose atan2 isclose logical_and logical_or maximum minimum"
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "**", "remainder": "%"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_CASTS = {
    "bfloat16": "bfloat16",
    "bool": "bool",
    "byte": "uint8",
    "double": "float64",
    "float": "float32",
    "half": "float16",
    "int": "int32",
    "long": "int64",
}
_LIKE_X = "dtype=x.dtype, device=x.device"
_FLOAT32 = "dtype=xtensor.float32"
_SCATTER_ADD = "xtensor.scatter_reduce(x, index, y, 'sum', axis=d)"
_INDEX_ADD = "xtensor.index_add(x, rows, y, axis=d)"

OF_ARRAYS = {
    # Shapes.
    "x.dim()": "x.ndim",
    "x.ndimension()": "x.ndim",
    "x.numel()": "x.size",
    "x.nelement()": "x.size",
    "x.element_size()": "x.itemsize",
    "x.stride(d)": "x.strides[d] // x.itemsize",
    "x.contiguous()": "xtensor.ascontiguousarray(x)  # reshape does not need it",
    "x.unsqueeze(d)": "xtensor.expand_dims(x, axis=d)",
    "x.unsqueeze_(d)": "x = xtensor.expand_dims(x, axis=d)",
    "x.squeeze_(d)": "x = x.squeeze(d)",
    "x.view_as(y)": "x.reshape(y.shape)",
    "x.reshape_as(y)": "x.reshape(y.shape)",
    "x.unflatten(1, sizes)": "x.reshape(len(x), *sizes, *x.shape[2:])",
    "x.permute(2, 0, 1)": "x.transpose(2, 0, 1)",
    "x.movedim(d, e)": "xtensor.moveaxis(x, d, e)",
    "x.t()": "x.T",
    "x.expand(shape)": "xtensor.broadcast_to(x, shape)  # with each -1 written out",
    "x.expand_as(y)": "xtensor.broadcast_to(x, y.shape)",
    "x.tile(counts)": "xtensor.tile(x, counts)",
    "x.repeat_interleave(n, d)": "xtensor.repeat(x, n, axis=d)",
    "x.chunk(n, d)": "xtensor.split(x, n, axis=d)  # for equal parts",
    "x.split(k, d)": "xtensor.split(x, range(k, x.shape[d], k), axis=d)",
    "x.split([2, 3, 1], -1)": "xtensor.split(x, [2, 5], axis=-1)",
    "x.unbind(d)": "xtensor.unstack(x, axis=d)",
    "x.narrow(-1, k, n)": "x[..., k : k + n]",
    "x.unfold(-1, k, n)": "xtensor.lib.stride_tricks.sliding_window_view(x, k, -1)[..., ::n, :]",
    "x.flip(d)": "xtensor.flip(x, axis=d)",
    "x.roll(n, d)": "xtensor.roll(x, n, axis=d)",
    # Dtypes, devices and copies.
    **{f"x.{name}()": f"x.astype(xtensor.{dtype})" for name, dtype in _CASTS.items()},
    "x.to(device)": "x.to_device(device)",
    "x.to(dtype)": "x.astype(dtype)",
    "x.type(dtype)": "x.astype(dtype)",
    "x.type_as(y)": "x.astype(y.dtype)",
    "x.is_floating_point()": "xtensor.isdtype(x.dtype, 'real floating')",
    "x.cpu()": "x.to_device('cpu')",
    "x.cuda()": "x.to_device('cuda')",
    "x.is_cuda": "x.device.type == 'cuda'",
    "x.numpy()": "x.to_numpy()",
    "x.clone()": "x.copy()",
    "x.new(2, 3)": f"xtensor.empty((2, 3), {_LIKE_X})",
    "x.new_zeros(shape)": f"xtensor.zeros(shape, {_LIKE_X})",
    "x.new_ones(shape)": f"xtensor.ones(shape, {_LIKE_X})",
    "x.new_full(shape, value)": f"xtensor.full(shape, value, {_LIKE_X})",
    "x.new_tensor(floats)": f"xtensor.asarray(floats, {_LIKE_X}, copy=True).detach()",
    # Selections.
    "x.masked_fill(mask, value)": "xtensor.where(mask, value, x)",
    "x.masked_select(mask)": "x[mask]",
    "x.where(mask, y)": "xtensor.where(mask, x, y)",
    "x.gather(d, index)": (
        "xtensor.take_along_axis(x, index, axis=d)"
        "  # on the other axes, first cut x to the extents of index"
    ),
    "x.index_select(d, rows)": "xtensor.take(x, rows, axis=d)",
    "x.scatter(d, index, y)": "x = x.copy(); xtensor.put_along_axis(x, index, y, axis=d)",
    "x.scatter_add(d, index, y)": _SCATTER_ADD,
    "x.index_add(d, rows, y)": _INDEX_ADD,
    **{f"x.{name}(n)": f"xtensor.{name}(x, k=n)" for name in ("tril", "triu")},
    "x.multinomial(n)": "xtensor.random.categorical(x, n, replace=False)",
    "x.topk(k, d)": "xtensor.top_k(x, k, axis=d)",
    "x.max(d).values": "x.max(axis=d)",
    "x.max(d).indices": "x.argmax(axis=d)",
    # Arithmetic.
    **{f"x.{name}()": f"xtensor.{name}(x)" for name in _OF_ONE.split()},
    **{f"x.{name}(y)": f"xtensor.{name}(x, y)" for name in _OF_TWO.split()},
    **{f"x.{name}(y)": f"x {sign} y" for name, sign in (_ARITHMETIC | _COMPARISONS).items()},
    **{f"x.{name}(y)": "x @ y" for name in ("matmul", "mm", "bmm")},
    "x.neg()": "-x",
    "x.equal(y)": "x.shape == y.shape and bool((x == y).all())",
    "x.clamp(low, high)": "x.clip(low, high)",
    "x.clamp_min(low)": "x.clip(min=low)",
    "x.clamp_max(high)": "x.clip(max=high)",
    "x.amax(d)": "x.max(axis=d)",
    "x.amin(d)": "x.min(axis=d)",
    "x.norm(dim=d)": "xtensor.linalg.vector_norm(x, axis=d)",
    "x.erf()": "xtensor.special.erf(x)",
    "x.sigmoid()": "xtensor.special.expit(x)",
    "x.relu()": "xtensor.nn.functional.relu(x)",
    "x.softmax(d)": "xtensor.special.softmax(x, axis=d)",
    "x.log_softmax(d)": "xtensor.special.log_softmax(x, axis=d)",
    "x.logsumexp(d)": "xtensor.special.logsumexp(x, axis=d)",
    # Writes.
    **{f"x.{name}_(y)": f"x {sign}= y" for name, sign in _ARITHMETIC.items()},
    **{f"x.{name}_()": f"x[...] = xtensor.{name}(x)" for name in ("abs", "exp", "log", "sqrt")},
    "x.neg_()": "x *= -1",
    "x.relu_()": "xtensor.nn.functional.relu(x, inplace=True)",
    "x.zero_()": "x[...] = 0",
    "x.fill_(value)": "x[...] = value",
    "x.copy_(y)": "x[...] = y",
    "x.clamp_(low, high)": "x[...] = x.clip(low, high)",
    "x.lerp_(y, value)": "x += value * (y - x)",
    "x.addcmul_(y, z)": "x += y * z",
    "x.addcdiv_(y, z)": "x += y / z",
    "x.masked_fill_(mask, value)": "x[...] = xtensor.where(mask, value, x)",
    "x.scatter_(d, index, y)": "xtensor.put_along_axis(x, index, y, axis=d)",
    "x.scatter_add_(d, index, y)": f"x[...] = {_SCATTER_ADD}",
    "x.index_add_(d, rows, y)": f"x[...] = {_INDEX_ADD}",
    "x.normal_(mean, std)": "x[...] = xtensor.random.normal(mean, std, x.shape, device=x.device)",
    "x.uniform_(low, high)": "x[...] = xtensor.random.uniform(low, high, x.shape, device=x.device)",
    # Gradients.
    "x.requires_grad_()": "x.requires_grad = True",
    "x.detach_()": "x = x.detach()",
    "x.grad_fn is None": "x.is_leaf",
    "x.register_hook(hook)": (
        "x.retain_grad()  # and read x.grad after the backward pass; to change a gradient on its "
        "way, use xtensor.autograd.custom_vjp"
    ),
}

_OF_THE_MODULE = {
    "torch.tensor(x)": "xtensor.asarray(x, copy=True).detach()",
    "torch.tensor(floats)": f"xtensor.asarray(floats, {_FLOAT32}, copy=True).detach()",
    "torch.FloatTensor(floats)": f"xtensor.asarray(floats, {_FLOAT32})",
    "torch.LongTensor(integers)": "xtensor.asarray(integers, dtype=xtensor.int64)",
    "torch.is_tensor(x)": "isinstance(x, xtensor.Array)",
    "torch.view_as_complex(x)": "x[..., 0] + 1j * x[..., 1]  # a copy",
    "torch.view_as_real(x)": "xtensor.stack([x.real, x.imag], axis=-1)  # a copy",
    "torch.float": "xtensor.float32",
    "torch.int": "xtensor.int32",
    "torch.device('cpu')": "xtensor.Device('cpu')",
    "torch.set_default_dtype(dtype)": "xtensor.set_defaults(dtype=dtype)",
    "torch.set_default_device(device)": "xtensor.set_defaults(device=device)",
    "torch.rand(2, 3)": f"xtensor.random.random((2, 3), {_FLOAT32})",
    "torch.randn(2, 3)": f"xtensor.random.standard_normal((2, 3), {_FLOAT32})",
    "torch.rand_like(x)": f"xtensor.random.random(x.shape, {_LIKE_X})",
    "torch.randn_like(x)": f"xtensor.random.standard_normal(x.shape, {_LIKE_X})",
    "torch.randint(k, shape)": "xtensor.random.integers(0, k, shape)",
    "torch.normal(mean, std, shape)": f"xtensor.random.normal(mean, std, shape, {_FLOAT32})",
    "torch.bernoulli(p)": "xtensor.random.bernoulli(p).astype(p.dtype)",
    "torch.multinomial(p, 1)": "xtensor.random.categorical(p)[..., None]",
    "torch.Generator": "xtensor.random.Generator",
    "torch.distributions": "# draw with xtensor.random, and write out the log probabilities",
    "torch.backends": "# leave the line out",
    "torch.set_grad_enabled(flag)": (
        "xtensor.autograd.enable_grad() if flag else xtensor.autograd.no_grad()"
        "  # in a with statement"
    ),
    "torch.no_grad": "xtensor.autograd.no_grad",
    "torch.enable_grad": "xtensor.autograd.enable_grad",
    "torch.inference_mode": "xtensor.autograd.no_grad",
    "torch.vmap": "xtensor.autograd.vmap",
    "torch.func.grad": "xtensor.autograd.grad",
    "torch.compile": "xtensor.fuse",
    "torch.optim": "xtensor.nn.optim",
    "torch.save": "xtensor.nn.save",
    "torch.load": "xtensor.nn.load",
    "torch.utils.data.DataLoader": "xtensor.nn.batches  # or keep PyTorch's loader",
    "torch.utils.checkpoint": "xtensor.autograd.checkpoint",
    "torch.autocast": "xtensor.nn.autocast",
    "torch.amp.GradScaler": "xtensor.nn.GradScaler",
    "torch.distributed": "xtensor.nn.distributed",
}

# These names exist, with NumPy's meaning.
_AMBIGUOUS = {
    "x.size()": "x.shape",
    "x.size(0)": "x.shape[0]",
    "x.is_contiguous()": "x.is_contiguous",
    "x.data_ptr()": "x.data_ptr",
    "x.view(2, -1)": "x.reshape(2, -1)",
    "x.flatten(1)": "x.reshape(len(x), -1)",
    "x.flatten(-2)": "x.reshape(*x.shape[:-2], -1)",
    "x.transpose(d, e)": "x.swapaxes(d, e)",
    "x.repeat(2, 3, 1)": "xtensor.tile(x, (2, 3, 1))",
    "x.max(dim=d)": "x.max(axis=d), x.argmax(axis=d)  # the values and their positions",
    "x.min(dim=d)": "x.min(axis=d), x.argmin(axis=d)  # the values and their positions",
    "x.std(dim=d)": "x.std(axis=d, ddof=1)",
    "x.var(dim=d)": "x.var(axis=d, ddof=1)",
    "x.sort(dim=d)": "xtensor.sort(x, axis=d), xtensor.argsort(x, axis=d)",
    "x.nonzero(as_tuple=True)": "x.nonzero()",
    "torch.std(x, dim=d)": "xtensor.std(x, axis=d, correction=1)",
    "torch.var(x, dim=d)": "xtensor.var(x, axis=d, correction=1)",
    "torch.median(x, dim=-1)[0]": "xtensor.sort(x)[..., (x.shape[-1] - 1) // 2]",
    "torch.zeros(2, 3)": f"xtensor.zeros((2, 3), {_FLOAT32})",
    "torch.ones(2, 3)": f"xtensor.ones((2, 3), {_FLOAT32})",
    "torch.empty(2, 3)": f"xtensor.empty((2, 3), {_FLOAT32})",
}

SPELLINGS = OF_ARRAYS | _OF_THE_MODULE | _AMBIGUOUS

# Each of these is cited for a failed call whose positional arguments have the same types.
BY_POSITION = {
    **{
        f"x.{name}(d, True)": f"x.{name}(axis=d, keepdims=True)"
        for name in ("all", "any", "argmax", "argmin", "mean", "prod", "sum")
    },
    **{
        line: ours
        for m in ("max", "min")
        for line, ours in {
            f"torch.{m}(x, y)": f"xtensor.{m}imum(x, y)",
            f"torch.{m}(x, d)": f"x.{m}(axis=d), x.arg{m}(axis=d)  # values and positions",
            f"x.{m}(d, True)": f"x.{m}(axis=d, keepdims=True), x.arg{m}(axis=d, keepdims=True)",
        }.items()
    },
    "torch.sort(x, d)": _AMBIGUOUS["x.sort(dim=d)"],
    "torch.std(x, d)": _AMBIGUOUS["torch.std(x, dim=d)"],
    "torch.var(x, d)": _AMBIGUOUS["torch.var(x, dim=d)"],
    "torch.tril(x, n)": OF_ARRAYS["x.tril(n)"],
    "torch.triu(x, n)": OF_ARRAYS["x.triu(n)"],
}

_NO_GROUP = "# leave the line out, and start the program with mpiexec"
OF_SUBMODULES = {
    "torch.autograd.grad(f(x).sum(), x, create_graph=True)[0]": (
        "xtensor.autograd.grad(lambda x: f(x).sum())(x)"
        "  # it stays tracked, as a gradient penalty needs, and adds to no grad"
    ),
    "torch.autograd.grad(f(x), x, grad_outputs=y, create_graph=True)": (
        "xtensor.autograd.vjp(f, x)[1](y)"
    ),
    "torch.utils.checkpoint.checkpoint(f, x, use_reentrant=False)": (
        "xtensor.autograd.checkpoint(f)(x)"
    ),
    "torch.autograd.Function": "xtensor.autograd.custom_vjp",
    "torch.autograd.Variable(x)": "x.detach()",
    "torch.autograd.Variable(x, requires_grad=True)": "x = x.detach(); x.requires_grad = True",
    "torch.autograd.set_detect_anomaly": "# leave the line out",
    "torch.linalg.norm(x, dim=d)": "xtensor.linalg.vector_norm(x, axis=d)",
    "torch.linalg.norm(x, 1, (-2, -1))": "xtensor.linalg.matrix_norm(x, ord=1)",
    "torch.cuda.amp.autocast": "xtensor.nn.autocast  # with 'cuda' as its first argument",
    "torch.cuda.amp.GradScaler": "xtensor.nn.GradScaler",
    "torch.cuda.manual_seed": "xtensor.random.seed  # it seeds every device",
    "torch.cuda.manual_seed_all": "xtensor.random.seed  # it seeds every device",
    "torch.distributed.init_process_group": _NO_GROUP,
    "torch.distributed.destroy_process_group": _NO_GROUP,
    "torch.distributed.get_rank": "xtensor.nn.distributed.rank",
    "torch.distributed.get_world_size": "xtensor.nn.distributed.world_size",
    "torch.distributed.ReduceOp": "# give all_reduce op='sum', 'mean', 'min' or 'max'",
}
