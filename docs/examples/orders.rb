# A worker that prices made-up orders. It gets slower and larger the longer it runs.

Order = Struct.new(:id, :item, :count)

class Pricing
  QUOTES = {}

  def quote(order)
    QUOTES[order] ||= order.count.to_i * order.item.size
  end
end

class Orders
  def parse(line)
    Order.new(*line.split(","))
  end
end

orders = Orders.new
pricing = Pricing.new
total = (1..100_000).sum { |id| pricing.quote(orders.parse("#{id},item#{id % 50},#{id % 4}")) }
puts "The total is #{total}."
