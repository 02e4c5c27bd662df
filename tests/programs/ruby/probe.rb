# How a test program speaks to its test: facts on standard output, and stops to be looked at.
module Probe
  $stdout.sync = true

  def self.fact(subject, name, number)
    puts "fact #{subject} #{name} #{number}"
  end

  def self.announce
    $stdout.syswrite("ready #{Process.pid}\n")
  end

  # Waits until the test lets it go on.
  def self.ready
    announce
    $stdin.gets
  end
end
