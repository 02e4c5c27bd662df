# A server that forks two workers, as Puma and Unicorn do. Each serves made-up requests, and leaks.

module Notifications
  SUBSCRIBERS = []

  def self.subscribe(&block) = SUBSCRIBERS << block
end

class ProductsController
  def show(id)
    page = "<li>Product #{id}</li>" * 400
    Notifications.subscribe { puts "Product #{id} has changed." }
    page
  end
end

2.times do
  fork { 3000.times { |id| ProductsController.new.show(id) } }
end
Process.waitall
