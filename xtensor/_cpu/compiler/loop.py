"""LLVM's IR for the description of a loop, which `_cpu/group/schedule.cpp` writes:

    lanes 8
    load float64 contiguous
    load float32 scalar
    cast float64 1
    op float64 0 2 = (a < b)
    store 3 strided

Each load, cast and op defines the next value. Loads and stores take the next tile, or the next
scalar. Along a row a tile is `contiguous`, `strided` or one `repeated` item. An `update` is a store
to a tile that is also loaded.

A row is never shorter than a vector. Its last vector steps back to fit, and in a long row the
second steps back to align the first store. Those compute some items again. If the loop has an
update, they come out wrong then, and are not stored.
"""

from typing import NamedTuple

from xtensor._cpu.compiler.formulas import Value, evaluate
from xtensor._cpu.compiler.vectors import BOOL, BYTE, Builder, Type, Vector

_SCALAR_BYTES = 16  # as in compiled_loop.h
_LONG_ROW = 12  # vectors, beside which one more costs less than stores across cache lines


class _Tile(NamedTuple):
    row: str  # the address of the present one
    step: str | None  # bytes between its items, unless they are contiguous
    type: Type  # in memory
    parts: int


class _Loop:
    def __init__(self, lanes: int) -> None:
        self.builder = Builder(lanes)
        self.entry: list[str] = []  # what runs once, for each row, and for each vector
        self.row: list[str] = []
        self.body: list[str] = []
        self._tiles = self._scalars = 0
        self._values: list[Value] = []
        self._bytes: dict[int, Vector] = {}  # of the bools that were loaded, which a copy keeps
        self.stores: list[tuple[_Tile, Value]] = []
        self.updates = False

    def _offset(self, address: str, nbytes: int | str) -> str:
        return self.builder.emit(f"getelementptr i8, ptr {address}, i64 {nbytes}")

    def _next_tile(self, stored: Type, parts: int, access: str) -> _Tile:
        emit = self.builder.emit
        self.builder.lines = self.entry
        data, row_stride, step = (
            emit(f"load {kind}, ptr {self._offset('%tiles', 24 * self._tiles + 8 * k)}")
            for k, kind in enumerate(("ptr", "i64", "i64"))
        )
        self._tiles += 1
        self.builder.lines = self.row
        row = self._offset(data, emit(f"mul i64 %r, {row_stride}"))
        return _Tile(row, step if access == "strided" else None, stored, parts)

    def _read_item(self, address: str, stored: Type, part: int) -> str:
        address = self._offset(address, part * stored.bits // 8)
        return self.builder.emit(f"load {stored}, ptr {address}, align 1")

    def _addresses(self, tile: _Tile) -> list[str]:
        """Of each item of the present vector, or if they are contiguous of the first."""
        step = tile.step or tile.parts * tile.type.bits // 8
        found = [self._offset(tile.row, self.builder.emit(f"mul i64 %i, {step}"))]
        while tile.step and len(found) < self.builder.lanes:
            found.append(self._offset(found[-1], step))
        return found

    def read(self, tile: _Tile) -> Value:
        builder, lanes = self.builder, self.builder.lanes
        addresses = self._addresses(tile)
        if tile.step:
            names = ["poison"] * tile.parts
            for lane, address in enumerate(addresses):
                for part in range(tile.parts):
                    item = f"{tile.type} {self._read_item(address, tile.type, part)}"
                    vector = builder.typed(Vector(names[part], tile.type))
                    names[part] = builder.emit(f"insertelement {vector}, {item}, i32 {lane}")
        else:
            whole = builder.type_of(tile.type, tile.parts * lanes)
            names = [builder.emit(f"load {whole}, ptr {addresses[0]}, align 1")]
            if tile.parts == 2:
                both = f"{whole} {names[0]}", f"{whole} poison"
                names = [builder.shuffle(*both, list(range(k, 2 * lanes, 2))) for k in (0, 1)]
        return tuple(Vector(name, tile.type) for name in names)

    def write(self, tile: _Tile, value: Value) -> None:
        builder, lanes = self.builder, self.builder.lanes
        addresses = self._addresses(tile)
        if tile.step:
            for lane, address in enumerate(addresses):
                for part, x in enumerate(value):
                    item = builder.emit(f"extractelement {builder.typed(x)}, i32 {lane}")
                    to = self._offset(address, part * tile.type.bits // 8)
                    builder.lines.append(f"  store {tile.type} {item}, ptr {to}, align 1")
            return
        name = value[0].name
        if tile.parts == 2:
            picks = [k // 2 + k % 2 * lanes for k in range(2 * lanes)]
            name = builder.shuffle(builder.typed(value[0]), builder.typed(value[1]), picks)
        whole = builder.type_of(tile.type, tile.parts * lanes)
        builder.lines.append(f"  store {whole} {name}, ptr {addresses[0]}, align 1")

    def load(self, dtype: str, access: str) -> None:
        builder, item, parts = self.builder, Type.of_parts(dtype), 1 + ("complex" in dtype)
        if access == "scalar":
            builder.lines = self.entry
            address = self._offset("%scalars", _SCALAR_BYTES * self._scalars)
            self._scalars += 1
        else:
            tile = self._next_tile(item.stored, parts, access)
            address = tile.row
        if access in ("scalar", "repeated"):
            items = [self._read_item(address, item.stored, part) for part in range(parts)]
            value = tuple(builder.splat(x, item.stored) for x in items)
        else:
            builder.lines = self.body
            value = self.read(tile)
        builder.lines = self.body
        if item == BOOL:
            self._bytes[len(self._values)] = value[0]
        self._values.append(tuple(builder.convert(x, item) for x in value))

    def cast(self, dtype: str, source: int) -> None:
        item = Type.of_parts(dtype)
        if item == BOOL and source in self._bytes:
            self._bytes[len(self._values)] = self._bytes[source]
        value = [self.builder.convert(x, item) for x in self._values[source]]
        if "complex" in dtype and len(value) == 1:
            value.append(self.builder.constant(0, item))
        self._values.append(tuple(value))

    def op(self, working: str, sources: list[str], formula: str) -> None:
        operands = [self._values[int(k)] for k in sources]
        self._values.append(evaluate(self.builder, formula, Type.of_parts(working), operands))

    def store(self, source: int, access: str, updates: bool) -> None:
        value = self._values[source]
        if value[0].type == BOOL:
            value = (self._bytes.get(source) or self.builder.convert(value[0], BYTE),)
        self.stores.append((self._next_tile(value[0].type, len(value), access), value))
        self.updates |= updates
        self.builder.lines = self.body

    def find_second(self) -> list[str]:
        """The position of a row's second vector, as `%second`."""
        lanes, tile = self.builder.lanes, self.stores[0][0]
        size = tile.parts * tile.type.bits // 8
        return [
            f"  %address = ptrtoint ptr {tile.row} to i64",
            f"  %items = udiv i64 %address, {size}",
            f"  %past = and i64 %items, {0 if tile.step else lanes - 1}",
            f"  %is_long = icmp sge i64 %columns, {_LONG_ROW * lanes}",
            "  %back = select i1 %is_long, i64 %past, i64 0",
            f"  %second = sub i64 {lanes}, %back",
        ]

    def write_all(self, overlaps: bool) -> list[str]:
        builder, lines = self.builder, list[str]()
        builder.lines = lines
        if overlaps:
            numbers = ", ".join(f"i8 {lane}" for lane in range(builder.lanes))
            again = builder.emit(f"trunc i64 {builder.emit('sub i64 %new, %i')} to i8")
            is_old = builder.compare("<", Vector(f"<{numbers}>", BYTE), builder.splat(again, BYTE))
        for tile, value in self.stores:
            if overlaps:
                pairs = zip(self.read(tile), value, strict=True)
                value = tuple(builder.select(is_old, *pair) for pair in pairs)
            self.write(tile, value)
        return lines


def _read(description: str) -> _Loop:
    first, *lines = description.splitlines()
    loop = _Loop(int(first.removeprefix("lanes ")))
    for line in lines:
        head, _, formula = line.partition(" = ")
        match head.split():
            case "load", dtype, access:
                loop.load(dtype, access)
            case "cast", dtype, source:
                loop.cast(dtype, int(source))
            case "op", working, *sources:
                loop.op(working, sources, formula)
            case kind, source, access:
                loop.store(int(source), access, kind == "update")
    return loop


def module_for(description: str, name: str, attributes: str) -> str:
    """A module with one function, of the type `CompiledLoop::Function`."""
    loop = _read(description)
    lanes = loop.builder.lanes
    stores = loop.write_all(overlaps=False)
    if loop.updates:
        stores = [
            "  %whole = icmp eq i64 %i, %new",
            "  br i1 %whole, label %plain, label %overlapping",
            "overlapping:",
            *loop.write_all(overlaps=True),
            "  br label %vector_end",
            "plain:",
            *stores,
        ]
    lines = [
        *loop.builder.declarations,
        f"define void @{name}(ptr %tiles, ptr %scalars, i64 %rows, i64 %columns) {attributes} {{",
        "entry:",
        *loop.entry,
        f"  %last = sub i64 %columns, {lanes}",
        "  br label %row",
        "row:",
        "  %r = phi i64 [0, %entry], [%next_r, %row_end]",
        *loop.row,
        *loop.find_second(),
        "  br label %vector",
        "vector:",
        "  %new = phi i64 [0, %row], [%next, %vector_end]",  # the first item not yet computed
        "  %wanted = phi i64 [0, %row], [%following, %vector_end]",
        "  %following = phi i64 [%second, %row], [%after, %vector_end]",
        "  %fits = icmp slt i64 %wanted, %last",
        "  %i = select i1 %fits, i64 %wanted, i64 %last",
        *loop.body,
        *stores,
        "  br label %vector_end",
        "vector_end:",
        f"  %next = add i64 %wanted, {lanes}",
        f"  %after = add i64 %following, {lanes}",
        "  br i1 %fits, label %vector, label %row_end",
        "row_end:",
        "  %next_r = add i64 %r, 1",
        "  %more = icmp slt i64 %next_r, %rows",
        "  br i1 %more, label %row, label %exit",
        "exit:",
        "  ret void",
        "}",
    ]
    return "\n".join(lines)
