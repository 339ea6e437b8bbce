"""Shardy's and GSPMD's shardings, and manual computations."""

import jax
import numpy as np
import pytest
from jax import lax
from jax import numpy as jnp

import meshir as mi
from meshir import Mesh, P
from test_manual_jax import DATA, NAMES, SHAPE, collectives, subgroups

MESH = Mesh((2, 3), ("a", "b"))
X = np.arange(144, dtype=np.float32).reshape(12, 12)


def negate(argument="", op="", result="", meshes='sdy.mesh @m = <["a"=2, "b"=3]>'):
    return mi.from_stablehlo(f"""{meshes}
    func.func @main(%x: tensor<12x12xf32> {{{argument}}}) -> (tensor<12x12xf32> {{{result}}}) {{
      %y = stablehlo.negate %x {{{op}}} : tensor<12x12xf32>
      return %y : tensor<12x12xf32>
    }}""")


def shardy(text):
    return f"sdy.sharding = #sdy.sharding<@m, {text}>"


def spec_of_result(f, mesh=None, **options):
    result = mi.jit(f, mesh=mesh or f.mesh, **options)(X)
    np.testing.assert_array_equal(result, -X)
    return result.spec


def test_arguments_ops_and_results():
    f = negate(shardy('[{"b", "a"}, {}]'))
    assert (f.mesh, f.arg_types[0].spec) == (MESH, P(("b", "a")))
    assert spec_of_result(f) == P(("b", "a"))
    assert spec_of_result(f, Mesh((3, 2), ("b", "a"))) == P(("b", "a"))
    assert spec_of_result(f, Mesh((2, 3))) == P((1, 0))
    assert spec_of_result(f, Mesh(1)) == P()
    f = negate(op='sdy.sharding = #sdy.sharding_per_value<[<@m, [{}, {"a"}]>]>')
    assert spec_of_result(f) == P(None, "a")
    assert spec_of_result(negate(result=shardy('[{"a"}, {}], unreduced={"b"}'))) == P(
        "a", unreduced="b"
    )
    with pytest.raises(mi.Error, match="needs axis 'a'"):
        spec_of_result(f, Mesh(6, "x"))


@pytest.mark.parametrize(
    ("dims", "expected"),
    [
        ('[{"a"}, {?}]', P("a", "b")),
        ("[{?}, {?}]", P("a", "b")),
        ('[{"a"}, {}]', P("a")),
        ('[{"a"}, {?}], replicated={"b"}', P("a")),
    ],
)
@pytest.mark.parametrize("place", ["argument", "result"])
def test_open_dimensions(place, dims, expected):
    assert spec_of_result(negate(**{place: shardy(dims)}), in_specs=P("a", "b")) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('%z = sdy.sharding_constraint %x <@m, [{}, {"a"}]> : !t', P(None, "a")),
        (
            "%z = stablehlo.custom_call @Sharding(%y) {mhlo.sharding = "
            '"{devices=[2,1,3]<=[6] last_tile_dim_replicate}", '
            'backend_config = "unspecified_dims=[1]"} : (!t) -> !t',
            P("a", "b"),
        ),
    ],
    ids=["unused", "open"],
)
def test_constraints_that_say_more_than_their_sharding(line, expected):
    f = mi.from_stablehlo(f"""!t = tensor<12x12xf32>
    sdy.mesh @m = <["a"=2, "b"=3]>
    func.func @main(%x: !t) -> !t {{
      %y = stablehlo.negate %x : !t
      {line}
      return {"%z" if "%y" in line else "%y"} : !t
    }}""")
    assert spec_of_result(f, in_specs=P("a", "b")) == expected


def test_an_open_dimension_of_an_argument_beside_a_whole_one():
    assert spec_of_result(negate(shardy("[{}, {?}]")), in_specs=P("a", "b")) == P(None, "b")


def test_parts_of_an_axis():
    f = negate(shardy('[{"x":(2)3}, {"x":(1)2}]'), meshes='sdy.mesh @m = <["x"=6]>')
    assert f.mesh == Mesh((2, 3), ("x.0", "x.1"))
    assert spec_of_result(f) == P("x.1", "x.0")
    with pytest.warns(UserWarning, match="needs a part of an axis"):
        spec_of_result(f, Mesh(6, "x"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{devices=[2,3]<=[6]}", P("a", "b")),
        ("{devices=[3,2]<=[2,3]T(1,0)}", P("b", "a")),
        ("{devices=[1,6]0,3,1,4,2,5}", P(None, ("b", "a"))),
        ("{devices=[3,1,2]<=[2,3]T(1,0) last_tile_dim_replicate}", P("b")),
        ("{replicated}", P()),
    ],
)
def test_gspmd_strings(text, expected):
    f = negate(f'mhlo.sharding = "{text}"', meshes="")
    assert f.mesh == (Mesh((2, 3)) if expected else None)
    assert spec_of_result(f, MESH) == expected


def test_what_cannot_be_honoured_is_said():
    for text, loss in [("{devices=[4,1]0,3,1,2}", "order"), ("{maximal device=1}", "one device")]:
        with pytest.warns(UserWarning, match=loss):
            spec_of_result(negate(f'mhlo.sharding = "{text}"', meshes=""), Mesh(4))
    for text in ("{manual}", "{devices=[2"):
        with pytest.raises(mi.Error, match="GSPMD"):
            negate(f'mhlo.sharding = "{text}"', meshes="")


def jax_mesh(shape, names):
    return jax.sharding.Mesh(np.reshape(jax.devices()[:6], shape), names)


@pytest.mark.parametrize(
    ("body", "axis"),
    [(collectives, "z"), (collectives, "y"), (collectives, ("z", "x")), (subgroups, ("x", "z"))],
)
def test_collectives(body, axis):
    mesh = jax_mesh(SHAPE, NAMES)
    specs = {"in_specs": jax.P(NAMES), "out_specs": jax.P(NAMES)}
    region = jax.shard_map(lambda a: body(lax, a, axis), mesh=mesh, check_vma=False, **specs)
    expected = jax.jit(region)(DATA)
    for name, actual in mi.jit(mi.from_jax(region), mesh=mesh)(DATA).items():
        np.testing.assert_array_equal(np.asarray(actual), expected[name], name, strict=True)


def test_gradients_and_partly_manual_regions():
    mesh = jax_mesh((2, 3), ("a", "b"))

    def region(body, in_specs, out_specs, **options):
        return jax.shard_map(body, mesh=mesh, in_specs=in_specs, out_specs=out_specs, **options)

    def ring(x, w):
        def step(block, _):
            return jnp.tanh(lax.ppermute(block, "b", [(0, 1), (1, 2), (2, 0)])), None

        return lax.psum(lax.scan(step, x, length=2)[0] @ w, "b") + lax.axis_index("a")

    product = region(ring, (jax.P("a", "b"), jax.P("b")), jax.P("a"))
    rows = region(
        lambda x: lax.psum(x, "a") * lax.axis_index("a"), jax.P("a"), jax.P("a"), axis_names={"a"}
    )
    trusted = region(lambda x: x * 0 + 1, jax.P("a"), jax.P(), check_vma=False)

    def f(x):
        return jax.grad(lambda y: jnp.sin(product(y, y)).sum())(x), rows(x), trusted(x)

    actual = mi.jit(mi.from_jax(f), mesh=MESH, in_specs=P("a", "b"))(X / 144)
    for ours, theirs in zip(actual, jax.jit(f)(X / 144), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-4, 1e-5)
    with pytest.raises(mi.Error, match="written for 3 devices along 'b'"):
        mi.jit(mi.from_jax(f), mesh=Mesh((2, 2), ("a", "b"))).trace(X)


def test_a_bare_spec_under_grad_needs_no_context():
    def loss(x):
        return jnp.sin(lax.with_sharding_constraint(x, jax.P(None, "b"))).sum()

    f = mi.jit(mi.from_jax(jax.grad(loss)), mesh=MESH)
    assert f(X).spec == P(None, "b")
    assert mi.check(f, X) < 1e-5


def test_explicit_axes_see_the_specs_of_the_arguments():
    mesh = jax.make_mesh((2, 3), ("a", "b"), (jax.sharding.AxisType.Explicit,) * 2)
    region = jax.shard_map(jnp.negative, mesh=mesh, in_specs=jax.P("a"), out_specs=jax.P("a"))
    for f in (region, lambda x: jax.sharding.reshard(-x, jax.P("a"))):
        assert spec_of_result(mi.from_jax(f), mesh, in_specs=P("a")) == P("a")
    with jax.set_mesh(mesh):
        assert spec_of_result(mi.from_jax(jnp.negative), mesh, in_specs=P("a", "b")) == P("a", "b")


def test_the_types_of_jax_stand_for_ours():
    mesh = jax_mesh((2, 3), ("a", "b"))
    columns = jax.NamedSharding(mesh, jax.P(None, "b"))
    assert mi.jit(np.negative, mesh=mesh, in_specs=columns)(X).spec == P(None, "b")
    assert mi.jit(np.negative, mesh=mesh.abstract_mesh, out_specs=jax.P("a"))(X).spec == P("a")
    f = mi.jit(lambda x: -x, mesh=MESH)
    assert f(jax.device_put(X, columns)).spec == P(None, "b")
    np.testing.assert_array_equal(f(jnp.asarray(X)), -X)
    type = jax.ShapeDtypeStruct(X.shape, X.dtype, sharding=columns)
    assert mi.typeof(type) == mi.ShapedArray(X.shape, X.dtype, jax.P(None, "b"))
    assert str(f.trace(type)) == str(f.trace(mi.typeof(type)))
    assert mi.device_put(X, mesh, columns).spec == P(None, "b")
    region = mi.shard_map(lambda x: mi.psum(x, "a"), in_specs=jax.P("a"), out_specs=jax.P())
    assert mi.jit(lambda x: mi.constrain(region(x), columns), mesh=mesh)(X).spec == P(None, "b")
    with pytest.raises(mi.Error, match="is not a sharding on"):
        mi.jit(np.negative, mesh=Mesh((3, 2), ("a", "b")), in_specs=columns)
    with pytest.raises(mi.Error, match="only a type"):
        f(type)
