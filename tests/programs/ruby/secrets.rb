# Puts data wherever a name or key can hold it. Each secret is made of the environment's SECRET and
# a kind, so that no code spells it out.
require "json"
require "objspace"
require "ostruct"
require_relative "probe"

def secret(kind) = "#{ENV.fetch('SECRET')}_#{kind}"
def rows = Array.new(5000) { +"row" }

class Account
  attr_accessor :statements

  def initialize
    @ledger = rows
  end

  def history = rows
end
Pair = Struct.new(:left)

def plant_keys
  $keys = { secret("string") => rows, secret("symbol").to_sym => rows, open: rows,
            Integer(ENV.fetch("CARD")) => rows, -Integer(ENV.fetch("CARD")) => rows,
            Integer(ENV.fetch("PIN")) => rows }
  $subclass = Class.new(Hash).new.update(Integer(ENV.fetch("PIN")) + 1 => rows)
  $json = JSON.parse(%({"#{secret('json')}": [[]]}), symbolize_names: true)
end

def plant_names
  $open_struct = OpenStruct.new(secret("field") => rows)
  $structs = [Struct.new(secret("member").to_sym).new(rows), Pair.new(rows)]
  $account = Account.new
  $account.statements = rows
  $account.instance_variable_set("@#{secret('ivar')}", rows)
  Account.define_method(secret("method")) { GC.start }
  Account.alias_method(secret("alias"), :history)
  $account.send(secret("method"))
end

def plant_locals
  Thread.current.name = secret("thread")
  Thread.current[:session] = rows
  Thread.current[secret("local")] = rows
  Thread.current[secret(%(odd"]\\local))] = rows
  Thread.current[secret("sharer")] = $shared = rows
  Thread.current.thread_variable_set(secret("variable"), rows)
  $static = { secret("local").to_sym => rows } # Thread#[]= has made this symbol a static one
  $fiber = Fiber.new { Thread.current[secret("fiber")] = rows; Fiber.yield }.tap(&:resume)
end

def plant_traced
  Account.define_method(secret("traced")) { "made in #{self.class}" }
  ObjectSpace.trace_object_allocations_start
  $traced = [$account.send(secret("traced")), Account.new]
  File.open(ENV["DUMP"], "w") { |file| ObjectSpace.dump_all(output: file) } if ENV["DUMP"]
end

plant_keys
plant_names
plant_locals
$values = [secret("value"), Regexp.new(secret("regexp")), RuntimeError.new(secret("error"))]
plant_traced
Probe.ready
