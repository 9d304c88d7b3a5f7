"""
Offers functions to Gradus, by version 1 of the protocol in docs/external.md.

    include("Gradus.jl")
    Gradus.serve(start = [1.0, 2.0], objective = x -> x' * x, gradient = x -> 2x)

Each keyword is a function or a value. A dictionary arrives as a named tuple.
Indices in the arguments count from 0, as they do in Gradus.
"""
module Gradus

const MAX_CALLS = 2000 # in one request for times, which bounds its reply

function serve(; offered...)
    reply("ready", 1, keys(offered)...)
    for line in eachline(stdin)
        try
            reply("ok", answer(offered, split(line))...)
        catch failure
            reply("error", escape(describe(failure, catch_backtrace())))
        end
    end
end

function reply(words...)
    print("@gradus $(join(words, ' '))\n")
    flush(stdout)
end

function answer(offered, request)
    seconds = popfirst!(request) == "time" ? parse(Float64, popfirst!(request)) : nothing
    name = Symbol(popfirst!(request))
    f, args = offered[name], decode(request)
    f isa Function || return encode(f)
    seconds === nothing || return timed(f, args, seconds)
    result = f(args...)
    return name == :set_problem ? String[] : encode(result)
end

function timed(f, args::Tuple, seconds)
    times, turn = Float64[], time_ns()
    while true
        fresh = deepcopy(args) # f may change its arguments
        began = time_ns()
        result = f(fresh...)
        now = time_ns()
        push!(times, (now - began) / 1e9)
        if (now - turn) / 1e9 >= seconds || length(times) == MAX_CALLS
            return [encode(times); encode(result)]
        end
    end
end

# The named arrays make one named tuple, which is the first argument.
function decode(words)
    named = [Symbol(name) => decode_array(rest) for (name, rest) in split.(filter(contains('='), words), '=')]
    plain = [decode_array(word) for word in words if !contains(word, '=')]
    return isempty(named) ? (plain...,) : ((; named...), plain...)
end

function decode_array(word)
    type, shape, text = split(word, ':')
    values = parse.(type == "int" ? Int : Float64, split(text, ',', keepempty = false))
    isempty(shape) && return only(values)
    return flip_axes(reshape(values, reverse(parse.(Int, split(shape, 'x')))...))
end

# Gradus lists an array by rows, and Julia by columns.
flip_axes(array) = permutedims(array, ndims(array):-1:1)

encode(::Nothing) = String[]
encode(result::Union{NamedTuple,AbstractDict}) = ["$(escape(string(name)))=$(encode_array(value))" for (name, value) in pairs(result)]
encode(result) = [encode_array(result)]

type_of(value) = eltype(value) == Float32 ? "single" : "double"
encode_array(value::Real) = "$(type_of(value))::$(Float64(value))"
encode_array(value::AbstractArray) = "$(type_of(value)):$(join(size(value), 'x')):$(join(flip_axes(Array{Float64}(value)), ','))"

escape(text) = join("%" * string(byte, base = 16, pad = 2) for byte in codeunits(text))

# The error with its stack, down to the adapter's own frames.
function describe(failure, backtrace)
    frames = collect(Iterators.takewhile(frame -> string(frame.file) != @__FILE__, stacktrace(backtrace)))
    return sprint(showerror, failure, frames)
end

end
